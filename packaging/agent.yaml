# Settings of `sonde agent`. The values here are the defaults, and any key can be left out.
#   sonde agent -c FILE --check          checks a file, and says which processes it chooses
#   sonde agent -c FILE --print-config   shows every key
# A running agent reloads this file when it changes. docs/configuration.md explains each key.

inputs:
  proc:
    # Without a list, Java, Python, Lua, PHP and Node.js programs are profiled.
    # A list replaces those rules; copy the ones to keep from --print-config.
    # process_matcher:
    #   - match_regex: ^(nginx|redis-server)$
    #     only_in_container: false
    #     enabled_features: [ebpf.profile.on_cpu, ebpf.profile.off_cpu, proc.gprocess_info]
  ebpf:
    profile:
      # Each kind of profile needs its switch here, and a rule that enables it.
      on_cpu:
        disabled: false
        sampling_frequency: 99
      off_cpu:
        disabled: true
        min_blocking_time: 50us
      memory:
        disabled: true

sonde:
  # listen: 127.0.0.1:7664  # serves /metrics and /healthz
  command_lines: masked     # or redacted, or none
  spans:
    enabled: false
  pipelines:
    enabled: false
  retention:
    age: 30d
    size: 2G
  budget:
    cpu: 1%                 # of the whole machine
    memory: 250M
  # clickhouse:
  #   url: https://clickhouse.example:8443
  #   user: sonde
  #   password_file: /etc/sonde/clickhouse-password
  # pyroscope:
  #   url: http://pyroscope.example:4040
