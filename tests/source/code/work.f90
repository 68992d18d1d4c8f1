module heat
contains
  subroutine step(x)
    real :: x
    x = x * x ! step
  end subroutine
end module

subroutine relax(x)
  real :: x
  x = x + 1 ! relax
end subroutine
