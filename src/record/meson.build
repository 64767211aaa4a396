record = declare_dependency(dependencies: [trace, stack])
