program total
  implicit none
  integer :: i, sum
  sum = 0
  !$omp parallel do num_threads(3) reduction(+:sum) ! team
  do i = 1, 100
    sum = sum + i
  end do
  print '(i0)', sum
end program
