fuzz_sources = files('admit.c', 'convert.c', 'fuzz.c', 'grpc.c', 'host.c', 'objects.c', 'settings.c', 'text.c')

fuzz_sources += files('adoption.c')

fuzz_sources += files('savings.c')

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', fuzz_sources, dependencies: gleaner_dep, c_args: '-Wno-unused-parameter',
    link_args: '-fsanitize=fuzzer')
elif get_option('tests')
  replay = executable('replay', fuzz_sources, 'replay.c', dependencies: gleaner_dep, c_args: '-Wno-unused-parameter')
  foreach target : run_command('ls', 'corpus', check: true).stdout().split()
    test('corpus_' + target, replay, args: meson.current_source_dir() / 'corpus' / target,
      env: {'GLEANER_FUZZ_TARGET': target}, timeout: 300)
  endforeach
endif
