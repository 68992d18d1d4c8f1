! The same calls through mpif.h, the module mpi (-DMODULE) and mpi_f08 (-DF08).
program bindings
#if defined(F08)
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: copy
#else
#if defined(MODULE)
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: requests(2), copy
#endif
  integer :: rank, step, error, length, total(1), gathered(2), counts(2), places(2)
  integer, asynchronous :: sent(6), received(8)
  integer(MPI_ADDRESS_KIND) :: bound
  logical :: found
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Comm_set_name(copy, 'halo', error)
  call MPI_Comm_get_name(copy, name, length, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, error)
  if (name /= 'halo' .or. .not. found .or. MPI_Wtick() <= 0) error stop 1
  sent = rank + 1
  do step = 1, 10
    call MPI_Allreduce(sent, total, 1, MPI_INTEGER, MPI_SUM, copy, error)
  end do
  counts = [1, 1]
  places = [0, 1]
  call MPI_Allgatherv(sent, 1, MPI_INTEGER, gathered, counts, places, MPI_INTEGER, copy, error)
  call MPI_Irecv(received, 8, MPI_INTEGER, MPI_ANY_SOURCE, 0, copy, requests(1), error)
  call MPI_Isend(sent, 6, MPI_INTEGER, 1 - rank, 0, copy, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  if (total(1) /= 3 .or. gathered(2) /= 2 .or. received(6) /= 2 - rank) error stop 2
  call MPI_Sendrecv(sent, 1, MPI_INTEGER, 1 - rank, 1, received, 8, MPI_INTEGER, 1 - rank, 1, &
                    copy, MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
