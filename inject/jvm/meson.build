# The JVMTI headers lie in the JDK that javac belongs to, and are the same for every machine.
javac = find_program('javac', native: true, required: get_option('java'))
java_agent_flags = []
if javac.found()
  fs = import('fs')
  jdk = fs.parent(fs.parent(run_command('realpath', javac.full_path(), check: true).stdout().strip()))
  java_agent_flags = ['-isystem' + jdk / 'include', '-isystem' + jdk / 'include/linux']
endif
has_java_agent = (javac.found() and
  cc.has_header('jvmti.h', args: java_agent_flags, required: get_option('java')))
summary('Java agent', has_java_agent)

java_agent_sources = transport_sources + files(
  'agent.c',
  'message.c',
  'methods.c',
  'sampler.c',
  'timers.c',
)
