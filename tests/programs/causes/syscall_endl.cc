/*
 * An exporter ends each line with std::endl, which flushes.
 *
 * Cause: syscall in Exporter::add_line
 * Resource: points.txt
 */
#include <fstream>

#include "cause.h"

class Exporter
{
      public:
	explicit Exporter(const char *path) : out(path)
	{
		unlink(path);
	}

	void add_line(const char *line)
	{
		if (FIXED)
			out << line << '\n';
		else
			out << line << std::endl;
		check(out.good());
	}

      private:
	std::ofstream out;
};

static void project_points()
{
	compute_us(10);
}

int main()
{
	start_decoys(IDLE_POOL);
	Exporter exporter("points.txt");
	for (int batch = 0; batch < 2000; batch++) {
		project_points();
		for (int i = 0; i < 100; i++)
			exporter.add_line("0.25 0.75");
	}
	stop_decoys();
}
