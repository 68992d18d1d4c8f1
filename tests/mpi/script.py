"""Loads MPI late and privately, as every mpi4py program does."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
numbers, total = array("d", [1.0] * 100), array("d", [0.0] * 100)
world.Sendrecv(numbers, other, recvbuf=total)
world.Allreduce(numbers, total)
assert total[99] == 2.0
request = world.isend({"from": world.rank}, other)
assert world.recv() == {"from": other}
request.wait()
