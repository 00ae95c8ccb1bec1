fleet_generated = [
  custom_target('estimator-proto',
    input: 'estimator.proto',
    output: ['estimator.pb-c.c', 'estimator.pb-c.h'],
    command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  ),
  custom_target('openapi.c', input: 'openapi.yaml', output: 'openapi.c',
    command: [find_program('xxd'), '-i', '-n', 'fleet_openapi', '@INPUT@', '@OUTPUT@']),
]
