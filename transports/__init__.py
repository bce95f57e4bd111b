"""Moving bytes between AxiOwl's processes."""
