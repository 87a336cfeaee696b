# The ground XX u^2 + XY u v + YY v^2 around the saddle at CENTRE_X, CENTRE_Y:
# warm above the saddle's height and cool below.
form(u, v) = XX * u**2 + XY * u * v + YY * v**2
height(x, y) = form(x - CENTRE_X, y - CENTRE_Y)
larger(a, b) = a > b ? a : b
RELIEF = larger(larger(abs(height(LEFT, TOP)), abs(height(RIGHT, TOP))), \
                larger(abs(height(LEFT, BOTTOM)), abs(height(RIGHT, BOTTOM))))

# Contours are even in the root of the height, and so even on the page.
root(x, y) = sgn(height(x, y)) * sqrt(abs(height(x, y)) / RELIEF)
set samples 61; set isosamples 61
set urange [LEFT:RIGHT]; set vrange [BOTTOM:TOP]
set contour; unset surface
LEVELS = "0"
do for [i = 1:9] { LEVELS = LEVELS . sprintf(", %f, -%f", i*i/100., i*i/100.) }
set cntrparam levels discrete @LEVELS
set format "%.15g"
set table $contours
splot height(x, y) / RELIEF
unset table

set palette defined (-1 "#d3e2f4", 0 "#ffffff", 1 "#f7e3cf")
set cbrange [-1:1]; unset colorbox
GROUND = "'++' using 1:2:(root($1, $2)) with image, \
  $contours with lines linewidth 0.7 linecolor rgb '#c8ced6', \
  '+' every ::0::0 using (CENTRE_X):(CENTRE_Y) with points pointtype 1 \
    linewidth 1 linecolor rgb GREY"
