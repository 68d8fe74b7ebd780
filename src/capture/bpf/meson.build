libbpf = dependency('libbpf', version: '>=1.0', include_type: 'system', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true, required: get_option('bpf'))
has_bpf = libbpf.found() and clang.found() and bpftool.found()
summary('bpf back end', has_bpf)

if not has_bpf
  sources += files('absent.c')
  subdir_done()
endif

# Of the system's headers the programs use only libbpf's and <linux/bpf.h>, which are the same for
# both machines, so the build machine's serve a cross build too.
multiarch = run_command(clang, '-print-multiarch', check: false).stdout().strip()
bpf_object = custom_target('sonde.bpf.o',
  input: 'sonde.bpf.c',
  output: 'sonde.bpf.o',
  depfile: 'sonde.bpf.d',
  command: [clang, '--target=bpf', '-mcpu=v2', '-std=gnu11', '-O2', '-g', '-ffreestanding',
    '-fno-stack-protector', '-fno-strict-aliasing', '-Wall', '-Wextra', '-Werror',
    '-D__TARGET_ARCH_' + (architecture == 'x86_64' ? 'x86' : architecture),
    '-I', meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

# Linking drops the DWARF, which would otherwise be embedded, and keeps the BTF.
bpf_linked = custom_target('sonde.linked.o',
  input: bpf_object,
  output: 'sonde.linked.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])

# As a system header, the generated code is spared our warnings and lint.
bpf_skeleton = custom_target('sonde.skel.h',
  input: bpf_linked,
  output: 'sonde.skel.h',
  capture: true,
  command: ['sh', '-c', 'echo "#pragma GCC system_header" && "$0" gen skeleton "$1" name sonde_bpf',
    bpftool, '@INPUT@'])

libraries += [libbpf, declare_dependency(sources: bpf_skeleton)]
sources += files(
  'kernel_tables.c',
  'members.c',
  'memory_programs.c',
  'programs.c',
  'sampler.c',
  'scheduler.c',
  'scheduler_programs.c',
  'script_programs.c',
  'session.c',
  'stack_finisher.c',
  'stack_reader.c',
)
