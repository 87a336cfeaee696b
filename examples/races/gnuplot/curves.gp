# Draws $curves (step, value, line type) on a log axis.
set border 3 back linecolor rgb GREY
set format x "%.0f"
set xlabel "step" offset 0, 0.5
unset ylabel
set xtics nomirror ceil(spacing(RIGHT, W, 55))

# Whole decades, labelled as often as there is room.
unset ytics
set logscale y
set yrange [0.999 * BOTTOM:1.001 * TOP]  # rounding must not hide an end tic
HIGHEST = floor(log10(TOP) + 0.5); LOWEST = floor(log10(BOTTOM) + 0.5)
EVERY = ceil((HIGHEST - LOWEST) * 32. / H)
set ytics nomirror out scale 0 font ",10" textcolor rgb GREY enhanced ("" TOP)
do for [power = LOWEST:HIGHEST] {
  if (power % EVERY == 0) {
    set ytics add (sprintf("10^{%d}", power) 10.**power)
  }
}
set grid ytics linetype 1 linewidth 1 linecolor rgb "#eaeef2"

set clip two
plot $curves using 1:2:3 with lines linecolor variable linewidth 2
