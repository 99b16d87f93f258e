"""Every number of `verify` that was set by hand, in the order in which a comparison meets them.

Stricter means fewer flags, true and false. The numbers under "Evidence" and "Score" define what a
calibration was fitted to, so changing one of them calls for `vidmod train verify`. Similarities are
normalised, motion runs from -1 to 1, and brightness is in grey levels from 0 to 255.
"""

from vidmod_plugins.kit.alignment.hough import SPEEDS

# Runs worth examining

# A run's floor is at least this share of the best cell, so that a strong copy does not spread into
# lookalikes. Higher is stricter.
FLOOR_SHARE = 0.35
# A run of fewer moments than this owes only its share of `promise`. Higher is more lenient.
PROMISE_MOMENTS = 4
# A run with this share of its promise still gets a test of its keypoints. Higher is stricter.
WEAK_SHARE = 0.5
# This share of other items' lead at the same moments is deducted from a run. Higher is stricter.
LEAD_SHARE = 0.5
# At most this many runs of an item are examined. Lower is stricter.
MOST_RUNS = 16
# After this many runs of an item have come to nothing, the rest are dropped. Lower is stricter.
MOST_FAILURES = 2
# A piece with less motion has come to nothing, as has a run that does not line up. Higher is
# stricter.
CONVINCING_MOTION = 0.5
# A segment also accounts for the rows within these seconds of its ends. Higher is stricter.
EXPLAINED_SECONDS = 0.3

# Pose

# A run's level is this quantile of its similarities, and at least the second number. Its moments
# are judged against that level, so higher is stricter for both.
LEVEL_QUANTILE, LEAST_LEVEL = 0.7, 0.05
# From this level up, a run that has not lined up gets costlier tries. Higher is stricter.
ALIKE = 0.3
# Keypoints in this many cells suggest the same scene, and in this many they prove it. Unrelated
# pictures line up by chance in up to 6. Higher is stricter for both.
LIKELY_SPREAD, SURE_SPREAD = 7, 10
# At least this many cells of the item's grid must lie inside the query. Higher is stricter.
FEWEST_CELLS = 24
# Motion is worth refining from here up, even without keypoints. Higher is stricter.
HOPEFUL_MOTION = 0.17
# Below this motion, a run that has not lined up is tried as a crop. Lower is stricter.
UNCROPPED_MOTION = 0.4
# From this motion up, no further keypoints or speeds are tried. Lower is stricter.
SETTLED_MOTION = 0.8
# A pose is nudged at most this often, by at most this share of the frame. Lower is stricter.
MOST_NUDGES, LARGEST_NUDGE = 5, 0.2
# Nudging goes on while it multiplies the votes by this. Higher is stricter.
NUDGE_GAIN = 1.02

# Time

# A line is sought this far around a run in the query, and twice as far around the item's moments
# that reach this share of its level. Fewer seconds and a higher share are stricter.
MARGIN_SECONDS, ALIKE_SHARE = 1.5, 0.6
# These speeds are tried for any likely copy, and the rare ones where the usual ones fit badly.
# Fewer are stricter.
USUAL_SPEEDS = (*SPEEDS, 0.58, 0.67, 0.83, 0.91, 1.1, 1.18, 1.37, 1.75)
RARE_SPEEDS = (0.25, 0.29, 0.33, 0.36, 0.4, 0.45, 2.25, 2.5, 2.75, 3.0, 3.3, 3.65, 4.0)
# A speed other than 1 loses this share of its votes. A very slow one loses the second share, since
# it has to fit so little of the item. Higher is stricter.
SPEED_COST, SLOW_COST = 0.12, 0.4
# They also lose these seconds' share, since a short clip fits any speed by chance. Higher is
# stricter.
SPEED_COST_SECONDS = 0.15
# A rare speed is tried only if the run would cover this much of the item. Higher is stricter.
RARE_ITEM_SECONDS = 1
# Appearance has this weight beside motion, which is enough to place a scene that stands still.
# Higher is stricter, since motion is then less free to choose its best line.
LOOKS_WEIGHT = 0.1
# Polishing changes a speed by up to this share, and takes a step that multiplies the fit by the
# second number and adds the third. A lower share and higher gains are stricter.
POLISH_SHARE, POLISH_FACTOR, POLISH_GAIN = 0.03, 1.01, 0.2

# Where a copy starts and ends

# A copy may extend this far beyond its run. Lower is stricter.
REACH_SECONDS = 4
# A moment looks as alike as the better sample within these seconds of it. Lower is stricter.
SAMPLE_SECONDS = 0.45
# A moment's looks count for it above this share of the run's level. Higher is stricter.
LOOKS_SHARE = 0.5
# They count up to this much, with this weight. Lower gives shorter segments.
MOST_LOOKS, LOOKS_GAIN = 0.3, 0.4
# Its motion counts above this share of the run's, and above this value. Higher is stricter.
AGREED_SHARE, LEAST_AGREED = 0.5, 0.15
# A stretch that looks alike, and has settled motion for these moving seconds, sets that standard
# instead. Lower gives shorter segments.
PLAIN_SECONDS = 1.5
# The query has a cut of its own where it changes this many times more than the item, and than this
# quantile of its own changes, with motion below the third number. Lower, lower and higher are
# stricter.
CUT_RATIO, CUT_QUANTILE, CUT_MOTION = 3, 0.6, 0.4
# A moment costs this much at such a cut, and this much outside the run. Higher is stricter.
CUT_COST, OUTSIDE_COST = 1.5, 0.05

# Frames that repeat, stand still or do not belong

# A frame in which nothing changes by more than this is a repeat, for up to these seconds. Higher
# passes over more frames, which helps a video of few frames a second.
REPEAT_LEVELS, REPEAT_SECONDS = 2, 1.1
# A frame is passed over as unrelated if it differs from both neighbours this many times more than
# they differ from each other, and by this much. Higher is stricter for both.
STRAY_RATIO, STRAY_LEVELS = 2, 12
# A query is judged as a still if it is calm or held while the item moves more than this. Higher is
# stricter, since a still needs no motion.
FROZEN_ITEM_MOVES = 0.5
# It is calm if this quantile of its moving is below the second number. Higher and lower are
# stricter.
CALM_QUANTILE, CALM_MOVES = 0.8, 0.1
# It is held if all but this share of its pictures stay for these seconds. Lower and higher are
# stricter.
HELD_QUANTILE, HELD_SECONDS = 0.25, 0.6
# A change brings a new picture from this share of the largest one up, if such changes make up the
# second share of all change. Lower and higher are stricter.
NEW_PICTURE_SHARE, STEPPED_SHARE = 0.15, 0.9

# Second tries, for a scene that lines up while its motion does not

# A second try is made below this motion. More tries give a lookalike more chances, so a reversed
# copy must then reach it, and so must pieces on average. Higher is stricter for what is found.
SECOND_TRY_MOTION = 0.7
# The framing is followed if it strays by this share of the frame. Higher is stricter.
MOVED_SHARE = 0.015
# A followed copy needs this motion beyond what a camera explains. Higher is stricter.
FOLLOWED_MOTION = 0.35
# A cell is covered if one side moves this many times more there. Higher is stricter.
COVER_RATIO = 2
# This share of the cells must stay visible, with this motion beyond what a camera explains. Higher
# is stricter for both.
VISIBLE_SHARE, VISIBLE_MOTION = 0.25, 0.6
# A jump to another moment of the item costs these seconds of agreement. Higher is stricter.
JUMP_SECONDS = 0.12
# A piece or a reversed copy lasts at least this long. Higher is stricter.
SHORTEST_PIECE_SECONDS = 0.7
# Pieces must have this much more motion than one line through them all. Higher is stricter.
PIECES_LEAD = 0.15
# Pieces must differ from each other as they do in the item, with this motion. Higher is stricter.
JOINT_MOTION = 0.6
# Or they are a loop, whose rounds differ by less than this share of a step. Lower is stricter.
LOOP_SHARE = 0.7
# From this score up, two stored videos are not compared the other way round. Lower is stricter.
SURE_SCORE = 0.99

# Evidence

# Moments this many seconds apart are compared. Lower costs more time.
STEP = 0.125
# A change is measured over these seconds of the item. Lower is stricter, and noisier.
SPAN = 0.375
# Beyond this speed or its inverse, the side that shows a copy more briefly sets its span and its
# length. Lower is stricter.
PLAIN_SPEED = 2
# A smaller change than this comes from rounding and compression, and one larger than the second
# number counts only by its root. Higher leaves more to the few cells that change most.
NOISE_LEVELS, LARGE_LEVELS = 0.7, 4
# A softened change with this mean square counts as half moving. Lower is stricter, since more
# scenes must then agree in motion.
STIRRING = 0.02
# Moving, raised to this power, is liveliness. Lower is stricter for the same reason.
LIVELY_POWER = 8
# Two rounds of a movement lie at least this far apart. Higher is stricter.
APART_SECONDS = 0.9

# Score

# Keypoints count from this many cells, and fully from that many. Higher is stricter for both.
CHANCE_SPREAD, FULL_SPREAD = 4, 32
# After these lively seconds, motion and looks count equally. Lower is stricter.
HALF_LIVELY_SECONDS = 0.5
# Motion counts in full after these moving seconds, and grows until those. Higher and lower are
# stricter.
FULL_SECONDS, MOST_SECONDS = 9, 12
# A speed this many octaves from 1 counts as fully retimed. Lower is stricter.
RETIMED_OCTAVES = 0.25
