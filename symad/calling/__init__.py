"""The Python side of a call: what the native entry point passes on, put in a form that it takes."""
