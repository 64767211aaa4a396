stack = declare_dependency(dependencies: base)
