import jaxrl

# Two devices, whatever the machine, so that batches of seeds take the sharded path.
jaxrl.setup(cores=2, cache=False)
