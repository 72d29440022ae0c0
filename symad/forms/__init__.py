canonical = diff = None
