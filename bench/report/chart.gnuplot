# Reads chart.dat: four blocks, with a row for each case and a column for each
# contestant. The colours are Okabe and Ito's, which colour-blind readers can
# tell apart.
set terminal pngcairo size 1500,960 font "sans,14" noenhanced
set output "performance.png"

array titles[4] = ["f32, 16 Ki weights", "f32, 1 Mi weights", \
  "f32, 64 Mi weights", "Whole AdamW steps, 64 Mi weights"]
array names[6] = ["gradstep", "PyTorch", "DeepSpeed", "optax", "-Ofast loop", \
  "floor"]
array colours[6] = ["#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", \
  "#B0B0B0"]

set style data histograms
set style histogram clustered gap 1.5
set style fill solid noborder
set border 3 linecolor "#606060"
set tics nomirror
set xtics scale 0 font ",11"
set grid ytics linetype 1 linecolor "#E4E4E4"
set offsets -0.5, -0.5, 0, 0
set yrange [0:*]
set ylabel "ns for each weight"
set key at screen 0.5, 0.935 center vertical maxrows 1 samplen 1.5 width 2 \
  reverse Left

set multiplot layout 2,2 margins 0.06, 0.985, 0.06, 0.87 spacing 0.07, 0.12 \
  title "Time for a step on one thread: lower is better" font ",17"
do for [panel = 1:4] {
  set title titles[panel]
  plot for [k = 1:6] "chart.dat" index panel - 1 using k + 1:xtic(1) \
    linecolor rgb colours[k] title names[k]
  unset key
}
unset multiplot
