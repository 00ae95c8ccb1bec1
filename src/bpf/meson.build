# Each program is compiled for the kernel's BPF machine, and built into the binary as an array of bytes.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_generated = []
programs = {'preempt': ['preempt.bpf.c', []], 'sched_ext': ['sched_ext.bpf.c', []],
            'sched_ext_6_12': ['sched_ext.bpf.c', ['-DLINUX_6_12']]}
foreach name, how : programs
  object = custom_target(name + '.bpf.o', input: how[0], output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Werror', how[1],
              '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()), '-fdebug-compilation-dir=.',
              '-I', meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  bpf_generated += custom_target(name + '_object.c', input: object, output: name + '_object.c',
    command: [find_program('xxd'), '-i', '-n', name + '_object', '@INPUT@', '@OUTPUT@'])
endforeach
