/* PNG pictures, drawn by gnuplot.
 *
 *   FILE *script = plot_begin(800, 600);
 *   fputs("$loss << END\n1 0.9\n2 0.4\nEND\nplot $loss with lines\n", script);
 *   plot_end(script, folder, "loss.png");
 *
 * The data goes in with the script and the picture comes back through a pipe,
 * so neither gnuplot nor a shell ever sees the name of a file. */
#ifndef EXAMPLES_PLOT_H
#define EXAMPLES_PLOT_H

#include <stdio.h>

/* Begins a script, with the size in pixels and the look of style.gp. */
FILE *plot_begin(int width, int height);

/* Closes the script and draws it into folder/name. Without gnuplot it says,
 * once, what to install and returns false. Other failures end the program. */
bool plot_end(FILE *script, const char *folder, const char *name);

#endif
