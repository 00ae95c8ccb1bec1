foreach name : ['fit_query', 'grpc_client', 'load', 'probe']
  executable(name, name + '.c', dependencies: gleaner_dep, build_by_default: not get_option('tests'))
endforeach
