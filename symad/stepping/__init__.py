"""Write an ODE solver into a program: steps, their control, jumps, and rows of output."""
