"""Scripted players. Each is compiled, stateless, and reads only its seat's observation."""
