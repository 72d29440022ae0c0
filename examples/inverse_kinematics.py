"""Steer a six-joint arm round a circle, with its tool pointing down and its joints in range."""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symad

# For each link, Denavit and Hartenberg's offset, length and twist.
RIGHT = sp.pi / 2
LINKS = [(0.3, 0, RIGHT), (0, 0.45, 0), (0, 0, RIGHT), (0.4, 0, -RIGHT), (0, 0, RIGHT), (0.1, 0, 0)]
joints, target = sp.symbols("q1:7"), sp.Matrix(sp.symbols("x y z"))

rotation, origins = sp.eye(3), [sp.zeros(3, 1)]
for joint, (offset, length, twist) in zip(joints, LINKS, strict=True):
    rotation *= sp.rot_ccw_axis3(joint)
    origins.append(origins[-1] + rotation * sp.Matrix([length, 0, offset]))
    rotation *= sp.rot_ccw_axis1(twist)

down = sp.diag(1, -1, -1)
miss = symad.Function([joints, target], [*(origins[-1] - target), *(rotation - down)])

turn = np.linspace(0, 2 * np.pi, 100)
circle = np.array([0.5 + 0.15 * np.cos(turn), 0.15 * np.sin(turn), 0.2 + 0 * turn])
poses = [[0, 0.8, 0, 0, -0.8, 0]]
for point in circle.T:  # each solve starts from the last, and reuses the compiled kernels
    poses.append(symad.solvers.least_squares(miss, poses[-1], (point,), bounds=(-2.5, 2.5)).x)
poses = np.transpose(poses[1:])

worst = abs(miss(poses, circle)).max()
print(f"{turn.size} poses, with a largest error in position or rotation of {worst:.1e}")
print("The first, in degrees:", np.degrees(poses[:, 0]).round(1))
assert worst < 1e-7

skeleton = symad.Function([joints], sp.Matrix.hstack(*origins))(poses)
axes = plt.figure().add_subplot(projection="3d")
axes.plot(*circle, "k")
for k in range(0, turn.size, 20):
    axes.plot(*skeleton[..., k], "o-")
axes.set(aspect="equal", xlabel="x", ylabel="y", zlabel="z")
plt.savefig("inverse_kinematics.png")
print("Saved inverse_kinematics.png")
