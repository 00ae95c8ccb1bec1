fuzz_sources = files(run_command('find', '.', '-maxdepth', '1', '-name', '*.c', '!', '-name', 'replay.c',
  check: true).stdout().split())

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', fuzz_sources, dependencies: gleaner_dep, c_args: '-Wno-unused-parameter',
    link_args: '-fsanitize=fuzzer', export_dynamic: true)
elif get_option('tests')
  replay = executable('replay', fuzz_sources, 'replay.c', dependencies: gleaner_dep, c_args: '-Wno-unused-parameter',
    export_dynamic: true)
  foreach target : run_command('ls', 'corpus', check: true).stdout().split()
    test('corpus_' + target, replay, args: meson.current_source_dir() / 'corpus' / target,
      env: {'GLEANER_FUZZ_TARGET': target}, timeout: 300)
  endforeach
endif
