sources += files('binary.c', 'pipeline.c', 'sample.c', 'schedule.c', 'script.c', 'sink.c', 'span.c')
sources += files('metrics.c', 'series.c')
sources += files('memory.c')

# The names of the target machine's system calls and errors. Aliases are defined by no number.
system_names = custom_target('system_names.h',
  output: 'system_names.h',
  capture: true,
  command: ['sh', '-c', '''"$@" -E -dM -include errno.h -include sys/syscall.h -x c /dev/null |
    awk '$2 ~ /^SYS_[a-z_]/ { print "SYSTEM_CALL(" substr($2, 5) ")" }
         $2 ~ /^E[A-Z0-9]+$/ && $3 ~ /^[0-9]+$/ { print "SYSTEM_ERROR(" $2 ")" }' ''', 'sh', cc.cmd_array()])
sources += [files('system_call.c'), system_names]
sources += files('event.c', 'event_count.c')
sources += files('digest.c')
