#include <feedline/worker.h>

int main(int argc, char **argv)
{
    return feedline_worker_main(argc, argv);
}
