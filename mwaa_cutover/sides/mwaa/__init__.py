"""An MWAA environment as a side: through a task of ours that runs there, or through its REST API alone."""
