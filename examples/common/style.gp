# The look that all pictures share. plot_begin sets WIDTH and HEIGHT.
set terminal pngcairo size WIDTH,HEIGHT font "sans,11" noenhanced rounded
set encoding utf8

INK = "#24292f"; GREY = "#6e7781"; FAINT = "#d8dee4"
set border 3 linecolor rgb GREY
set tics nomirror out scale 0.5,0 textcolor rgb GREY
set xlabel textcolor rgb INK
set ylabel textcolor rgb INK
set title font "sans Bold,12" textcolor rgb INK
set key textcolor rgb INK reverse Left samplen 2

# Six of Okabe and Ito's colours for colour-blind readers, a violet and a brown.
array COLOURS[8] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", \
                 "#56b4e9", "#7a4fc9", "#d55e00", "#6b4226"]
do for [i = 1:|COLOURS|] {
  set linetype i linecolor rgb COLOURS[i] linewidth 2 pointtype 7
}
set linetype cycle |COLOURS|
