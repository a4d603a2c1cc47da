// Sections in the ranks of an MPI job. Each rank has more to do than the one before.

#include <mpi.h>
#include <threads.h>

#include <powermeter/sections.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  powermeter_init(NULL);

  powermeter_start("work");
  (void)thrd_sleep(&(struct timespec){.tv_nsec = 200000000L * (1 + rank % 4)}, NULL);
  powermeter_stop("work");
  powermeter_start("wait");
  MPI_Barrier(MPI_COMM_WORLD);
  powermeter_stop("wait");

  MPI_Finalize();
  return argc > 1 ? powermeter_report_json(argv[1]) : powermeter_report(POWERMETER_BY_PROCESS);
}
