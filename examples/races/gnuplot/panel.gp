# Begins a panel of W by H pixels at X, Y, which shows LEFT to TOP under TITLE.
set margins screen 1.*X/WIDTH, screen 1.*(X + W)/WIDTH, \
    screen 1 - 1.*(Y + H)/HEIGHT, screen 1 - 1.*Y/HEIGHT
set label 1 TITLE at screen 1.*X/WIDTH, 1 - (Y - 14.)/HEIGHT \
    font "sans Bold,11" textcolor rgb INK

unset logscale; unset grid
set xrange [LEFT:RIGHT]; set yrange [BOTTOM:TOP]
set tics nomirror out scale 0.5,0 font ",10" textcolor rgb GREY

# A round distance between tics, with at least `room` of the `pixels` for each.
decade(v) = 10.**floor(log10(v))
rounded(v) = decade(v) * (v <= decade(v) ? 1 : v <= 2*decade(v) ? 2 : \
                          v <= 5*decade(v) ? 5 : 10)
spacing(span, pixels, room) = rounded(1. * span * room / pixels)
