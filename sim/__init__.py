"""What hardware must do: golden models, test benches and simulator runners."""
