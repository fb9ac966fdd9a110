"""A network that learns on the chip. `hdl.trainer.top.Trainer` is the component to use."""
