"""The agent protocol, agents by name, and networks. torch is imported on first use."""
