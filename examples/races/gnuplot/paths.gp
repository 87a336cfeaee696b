# Draws $points (x, y, line type, mark, heading) over the plot clauses in
# GROUND. A SMALL panel has one path and no axes.
STEP = 1; END = 2; EXIT = 3
marked(mark, x) = column(4) == mark ? x : NaN

set border 15 front linecolor rgb FAINT
if (SMALL) {
  unset tics; unset xlabel; unset ylabel
} else {
  # Very large and very small numbers need more room.
  ROOM = abs(log10(RIGHT - LEFT) - 1.5) > 2 ? 90 : 45
  set xtics nomirror spacing(RIGHT - LEFT, W, ROOM)
  set ytics nomirror spacing(TOP - BOTTOM, H, 45)
  set format "%h"
  set xlabel "x" offset 0, 0.5
  set ylabel "y" norotate offset 1.5, 0
}

# An exit is an arrowhead whose tip is on the edge.
HEAD = SMALL ? 13. : 16.
dx(heading) = HEAD * (RIGHT - LEFT) / W * cos(heading)
dy(heading) = HEAD * (TOP - BOTTOM) / H * sin(heading)
SIZE = SMALL ? 0.8 : 1

plot @GROUND, \
  $points using 1:2:3 with lines linecolor variable linewidth SMALL ? 1 : 1.5, \
  $points using (marked(STEP, $1)):2:3 \
    with points pointtype 7 pointsize 0.55 * SIZE linecolor variable, \
  $points using (marked(END, $1)):2 \
    with points pointtype 5 pointsize 1.5 * SIZE linecolor rgb "white", \
  $points using (marked(END, $1)):2:3 \
    with points pointtype 5 pointsize 1.15 * SIZE linecolor variable, \
  $points using (marked(EXIT, $1 - 1.01 * dx($5))):($2 - 1.01 * dy($5)):\
    (dx($5)):(dy($5)):3 \
    with vectors size screen HEAD/WIDTH, 25 fixed noborder \
    linecolor variable, \
  $points every ::0:0:0:0 using 1:2 \
    with points pointtype 7 pointsize 1.3 * SIZE linecolor rgb INK
