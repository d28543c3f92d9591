"""The interactive viewer. It only reads a folder, and under a tournament it is a process of its own."""
