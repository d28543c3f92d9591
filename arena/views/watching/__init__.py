"""`arena match --show`: a match drawn step by step, in which a person can also play."""
