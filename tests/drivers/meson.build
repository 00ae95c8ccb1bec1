if get_option('tests')
  executable('kube-driver', 'kube_driver.c', dependencies: gleaner_dep)
  executable('state-driver', 'state_driver.c', dependencies: gleaner_dep)
  executable('job-driver', 'job_driver.c', dependencies: gleaner_dep)
endif
