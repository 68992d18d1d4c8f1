module heat
  implicit none
contains
  subroutine step(total)
    real, intent(inout) :: total
    total = total + 1
  end subroutine
end module

program solver
  use ergscope
  use heat
  implicit none
  real :: total = 0
  integer :: round
  call ergscope_begin("rounds")
  do round = 1, 5
    call step(total)
  end do
  call ergscope_end("rounds")
  print '(f3.1)', total
end program
