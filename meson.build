project('gleaner', 'c', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'cpp_std=c++17', 'cpp_eh=none', 'cpp_rtti=false', 'warning_level=2',
                    'werror=true', 'optimization=2', 'debug=true', 'b_pie=true'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments('-D_GNU_SOURCE', '-DGLEANER_VERSION="@0@"'.format(meson.project_version()),
  '-fstack-protector-strong', '-fstack-clash-protection', language: ['c', 'cpp'])
add_project_arguments(cc.get_supported_arguments('-Wshadow', '-Wformat=2', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-Wvla', '-Wno-missing-field-initializers', '-Wno-format-truncation'), language: 'c')
# At -O2, GCC would leave the loops over all nodes unvectorised.
add_project_arguments(cc.get_supported_arguments('-fvect-cost-model=dynamic'), language: 'c')
if get_option('b_sanitize') != 'none'
  add_project_arguments('-fno-sanitize-recover=all', '-fno-omit-frame-pointer', language: ['c', 'cpp'])
elif get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: ['c', 'cpp'])
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: ['c', 'cpp'])

libraries = [dependency('threads'), cc.find_library('m'), cc.find_library('dl')]
foreach name : ['libcurl', 'libevent', 'simdjson', 'jansson', 'yaml-0.1', 'libnghttp2',
                'libprotobuf-c', 'openssl', 'libbpf', 'libnl-3.0', 'libmicrohttpd', 'gnutls']
  libraries += dependency(name, include_type: 'system')
endforeach

subdir('src/bpf')
subdir('src/fleet')

# Sources are found by directory; the Makefile reconfigures when one comes or goes.
sources = run_command('sh', '-c',
  'find src -name "*.c" -o -name "*.cpp" | grep -vx -e src/cli/main.c -e "src/bpf/.*" | LC_ALL=C sort',
  check: true).stdout().split()
includes = include_directories('src')
core = static_library('gleaner', sources, bpf_generated, fleet_generated, include_directories: includes,
  dependencies: libraries)
gleaner_dep = declare_dependency(link_with: core, include_directories: includes, dependencies: libraries)

gleaner = executable('gleaner', 'src/cli/main.c', dependencies: gleaner_dep, link_whole: core, install: true)

# For tests/e2e/test_fleet_threads.py. Only what the fleet's threads share is compiled again, and without
# optimisation, which is quick. The library has the rest.
if get_option('b_sanitize') == 'none'
  threaded = run_command('sh', '-c', 'ls src/fleet/*.c src/answer/*.c src/capacity/*.c', check: true).stdout().split()
  executable('gleaner-tsan', 'src/cli/main.c', 'src/base/arena.c', 'src/base/cancel.c', 'src/base/worker.c',
    'src/cluster/shared.c', 'src/cluster/source.c', threaded, fleet_generated, dependencies: gleaner_dep,
    c_args: ['-fsanitize=thread', '-U_FORTIFY_SOURCE'], link_args: '-fsanitize=thread',
    override_options: ['optimization=0'], build_by_default: false)
endif

if get_option('tests')
  cmocka = dependency('cmocka')
  foreach file : run_command('find', 'tests/unit', '-name', 'test_*.c', check: true).stdout().split()
    test(fs.stem(file), executable(fs.stem(file), file, dependencies: [gleaner_dep, cmocka],
      c_args: '-Wno-unused-parameter', build_by_default: false), workdir: meson.project_source_root(), timeout: 300)
  endforeach
endif

foreach dir : ['bench', 'tests/drivers', 'tests/fakes', 'tests/fuzz']
  subdir(dir)
endforeach
