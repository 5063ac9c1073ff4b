"""PyTensor graphs: copying them (``nodes``), and evaluating them at many points (``evaluator``)."""
