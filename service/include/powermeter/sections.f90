! The calls of sections.h for Fortran 2008. Compile this file with your program, since modules belong to one compiler.
module powermeter_sections
   use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_null_char, c_ptr
   implicit none
   private
   public :: powermeter_init, powermeter_start, powermeter_stop, powermeter_work, powermeter_report, powermeter_report_json

   integer, parameter, public :: POWERMETER_BASIC = 0, POWERMETER_BY_PROCESS = 1, POWERMETER_BY_THREAD = 2

   interface
      integer(c_int) function c_init(meter) bind(c, name="powermeter_init")
         import :: c_char, c_int
         character(kind=c_char), intent(in) :: meter(*)
      end function c_init

      type(c_ptr) function c_start(name) bind(c, name="powermeter_start")
         import :: c_char, c_ptr
         character(kind=c_char), intent(in) :: name(*)
      end function c_start

      subroutine c_stop(name) bind(c, name="powermeter_stop")
         import :: c_char
         character(kind=c_char), intent(in) :: name(*)
      end subroutine c_stop

      subroutine c_work(flops, bytes) bind(c, name="powermeter_work")
         import :: c_double
         real(c_double), value :: flops, bytes
      end subroutine c_work

      integer(c_int) function c_report(level) bind(c, name="powermeter_report")
         import :: c_int
         integer(c_int), value :: level
      end function c_report

      integer(c_int) function c_report_json(path) bind(c, name="powermeter_report_json")
         import :: c_char, c_int
         character(kind=c_char), intent(in) :: path(*)
      end function c_report_json
   end interface

contains

   subroutine powermeter_init(meter, is_recording)
      character(*), intent(in), optional :: meter
      logical, intent(out), optional :: is_recording
      integer(c_int) :: answer

      if (present(meter)) then
         answer = c_init(trim(meter)//c_null_char)
      else
         answer = c_init(c_null_char)
      end if
      if (present(is_recording)) is_recording = answer /= 0
   end subroutine powermeter_init

   recursive subroutine powermeter_start(name)
      character(*), intent(in) :: name
      type(c_ptr) :: lasting_name

      lasting_name = c_start(trim(name)//c_null_char)
   end subroutine powermeter_start

   recursive subroutine powermeter_stop(name)
      character(*), intent(in) :: name

      call c_stop(trim(name)//c_null_char)
   end subroutine powermeter_stop

   recursive subroutine powermeter_work(flops, bytes)
      real(c_double), intent(in), optional :: flops, bytes

      if (present(flops)) call c_work(flops, 0.0_c_double)
      if (present(bytes)) call c_work(0.0_c_double, bytes)
   end subroutine powermeter_work

   subroutine powermeter_report(level, status)
      integer, intent(in) :: level
      integer, intent(out), optional :: status
      integer(c_int) :: answer

      answer = c_report(int(level, c_int))
      if (present(status)) status = answer
   end subroutine powermeter_report

   subroutine powermeter_report_json(path, status)
      character(*), intent(in) :: path
      integer, intent(out), optional :: status
      integer(c_int) :: answer

      answer = c_report_json(trim(path)//c_null_char)
      if (present(status)) status = answer
   end subroutine powermeter_report_json

end module powermeter_sections
