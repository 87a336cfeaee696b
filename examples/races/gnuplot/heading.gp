# Begins a picture: HEADING, and a legend of $entrants (name, line type).
set termoption enhanced
set multiplot
set margins screen 0, screen 1, screen 0, screen 1
unset border; unset tics
set label 1 HEADING at screen 70./WIDTH, 1 - 26./HEIGHT \
    font "sans Bold,15" textcolor rgb INK

# Entries are spaced by the lengths of their names, which gnuplot's key isn't.
set xrange [0:WIDTH]; set yrange [HEIGHT:0]
x = 70; y = 62
do for [i = 1:|$entrants|] {
  name = word($entrants[i], 1)
  set arrow from x, y to x + 20, y nohead \
      linetype int(word($entrants[i], 2)) linewidth 5
  set label name at x + 28, y textcolor rgb INK
  x = x + 52 + 10 * strlen(name)
}

x = WIDTH - 255; y = 28
set label "" at x, y point pointtype 7 pointsize 1.3 linecolor rgb INK
set label "start" at x + 12, y textcolor rgb GREY
set label "" at x + 85, y point pointtype 5 pointsize 1.2 linecolor rgb INK
set label "end" at x + 97, y textcolor rgb GREY
set arrow from x + 155, y to x + 168, y size screen 14./WIDTH, 25 fixed \
    noborder linecolor rgb INK
set label "leaves" at x + 176, y textcolor rgb GREY

unset key
plot NaN
unset label; unset arrow
