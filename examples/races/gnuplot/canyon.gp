# The ground XX x^2 + YY y^2: 15 contours over the four decades below
# OUTER_CONTOUR, a little darker inside each.
level(i) = OUTER_CONTOUR * 10.**(-4. * i / 14)
set samples 241
angle(sample) = 2 * pi * sample / 240
set clip two
RING = "for [i = 0:14] '+' using (sqrt(level(i) / XX) * cos(angle($0))):\
  (sqrt(level(i) / YY) * sin(angle($0))) "
GROUND = \
  RING . "with filledcurves closed fillcolor rgb '#5b7fa6' \
    fillstyle transparent solid 0.022 noborder, " . \
  RING . "with lines linewidth 0.7 linecolor rgb '#c3cdd9', \
  '+' every ::0::0 using (0):(0) with points pointtype 1 linewidth 1 \
    linecolor rgb GREY"
