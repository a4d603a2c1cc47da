! Sections with work, in Fortran.
program sections_example
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use powermeter_sections, only: powermeter_init, powermeter_start, powermeter_stop, powermeter_work, &
      powermeter_report, powermeter_report_json, POWERMETER_BASIC
   implicit none

   integer, parameter :: n = 100
   real(real64), allocatable :: a(:, :), b(:, :)
   character(4096) :: path

   call powermeter_init()
   allocate (a(n, n), b(n, n))
   call random_number(a)

   call powermeter_start("warm up")
   call multiply_for(0.3_real64)
   call powermeter_stop("warm up")
   call powermeter_start("solve")
   call multiply_for(0.6_real64)
   call powermeter_stop("solve")

   print *, "b(1, 1) =", b(1, 1)
   call get_command_argument(1, path)
   if (len_trim(path) > 0) then
      call powermeter_report_json(path)
   else
      call powermeter_report(POWERMETER_BASIC)
   end if

contains

   subroutine multiply_for(seconds)
      real(real64), intent(in) :: seconds
      integer(int64) :: began, now, rate

      call system_clock(began, rate)
      now = began
      do while (real(now - began, real64) < seconds*real(rate, real64))
         b = matmul(a, a)
         call powermeter_work(flops=2*real(n, real64)**3)
         call system_clock(now)
      end do
   end subroutine multiply_for

end program sections_example
