common: &common {only_in_container: false, match_type: cmdline_with_args}
inputs:
  proc:
    process_blacklist: [sh, "a\tb"]
    tag_extraction: {script_command: [cat, tags.yaml]}
    process_matcher:
      - <<: *common
        match_regex: (?P<NAME>\w+)\.py
        match_languages: [python]
        rewrite_name: ${NAME}-$1-%HOME%
        enabled_features: [ebpf.profile.on_cpu, proc.socket_list]
      - {match_type: tag, ignore: yes}
  ebpf.profile.off_cpu: {min_blocking_time: 1m 30s}
sonde:
  budget: {cpu: 0.5%, memory: 1.5G}
  clickhouse: {url: "http://localhost:8123"}
