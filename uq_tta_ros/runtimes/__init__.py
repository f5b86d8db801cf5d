"""How the pipeline runs. A runtime makes it faster, and holds no part of the method."""
