foreach name : ['daily_replay', 'fit_query', 'grpc_client', 'load', 'probe']
  executable(name, name + '.c', dependencies: gleaner_dep, build_by_default: not get_option('tests'))
endforeach

# For the guest in virtual time, which is a PC.
if host_machine.cpu_family() == 'x86_64'
  foreach name : ['batch', 'interleave', 'serve']
    executable('vtime-' + name, 'vtime' / name + '.c', dependencies: [dependency('threads'), cc.find_library('m')],
      link_args: '-static', pie: false, build_by_default: not get_option('tests'))
  endforeach
endif
