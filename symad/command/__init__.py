"""The `symad` command: a typed formula in, its checked derivatives out."""
