from tests.support import workbench

bench = workbench.bench
