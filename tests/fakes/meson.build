if get_option('tests')
  # Renaming a function is how a build comes to lack its symbol.
  fake_nvml_builds = {
    'WHOLE': [],
    'BROKEN': ['-DnvmlDeviceGetCount_v2=lacking'],
    'OLD': ['-DnvmlDeviceGetMemoryInfo_v2=lacking1', '-DnvmlEventSetWait_v2=lacking2',
            '-DnvmlDeviceGetMigMode=lacking3', '-DnvmlDeviceGetRemappedRows=lacking4'],
  }
  fake_nvmls = []
  fake_nvml_paths = environment()
  foreach name, renames : fake_nvml_builds
    fake_nvmls += shared_module('fake_nvml_' + name.to_lower(), 'nvml.c', c_args: renames,
      include_directories: includes, dependencies: dependency('jansson'), build_by_default: false)
    fake_nvml_paths.set('FAKE_NVML_' + name, fake_nvmls[-1].full_path())
  endforeach

  test('test_gpu_driver', executable('test_gpu_driver', 'test_gpu_driver.c', dependencies: [gleaner_dep, cmocka],
    c_args: '-Wno-unused-parameter', build_by_default: false), env: fake_nvml_paths, depends: fake_nvmls, timeout: 300)
endif
