"""What is particular to each kind of task: its network, loss, decoding and scores."""
