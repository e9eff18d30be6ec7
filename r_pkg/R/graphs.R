# The engine works out what is plotted, and base graphics draw it.

bayesgraph <- function(x, kind = "diagnostics", specs = NULL, ...) {
  command <- paste("bayesgraph", one_text(kind, "kind"))
  if (inherits(x, "mcmcbridge_bart") && kind %in% c("inclusion", "dependence", "ppcheck")) {
    return(about_trees("bayesgraph", x, c(kind, named_covariates(x, specs)), list(...)))
  }
  result <- if (kind == "ppcheck" && is.null(specs)) {
    about_outcomes(command, x, NULL, "", list(...))
  } else {
    about_draws(command, x, specs, list(...))
  }
  if (is.null(list(...)$saving)) result else invisible(result)
}

plot.mcmcbridge_chains <- function(x, kind = "diagnostics", specs = NULL, ...) {
  print(bayesgraph(x, kind, specs, ...))
}

bayesreport <- function(x, file, ...) {
  options <- c(list(...), using = file_name(file))
  invisible(about_draws("bayesreport", x, character(), options))
}

draw_panel <- function(panel) {
  graphics::plot.new()
  if (!length(panel$layers)) {
    return(invisible())
  }
  ends <- function(side) range(unlist(lapply(panel$layers, `[[`, side)), finite = TRUE)
  graphics::plot.window(ends("x"), ends("y") + c(-0.5, 0.5) * (length(panel$names) > 0))
  for (layer in panel$layers) {
    switch(
      layer$kind,
      area = graphics::polygon(layer, col = paste0(layer$colour, "8C"), border = layer$colour),
      points = graphics::points(layer, col = layer$colour, pch = 20, cex = layer$size),
      line = graphics::lines(
        layer,
        col = layer$colour,
        lwd = 1.6 * layer$size,
        lty = 1 + layer$dashed,
        lend = "butt"
      )
    )
  }
  graphics::axis(1)
  if (length(panel$names)) {
    graphics::axis(2, panel$places, panel$names, las = 1)
  } else {
    graphics::axis(2)
  }
  graphics::box(bty = "l")
  graphics::title(panel$title, xlab = panel$across, ylab = panel$up, font.main = 1, cex.main = 1)
}

draw_page <- function(page) {
  before <- graphics::par(no.readonly = TRUE)
  on.exit(graphics::par(before[names(before) != "pin"]))
  keys <- function(name) unlist(lapply(page$legend, `[[`, name))
  widest <- max(0, graphics::strwidth(page$panels[[1]]$names, "inches") / graphics::par("csi"))
  graphics::par(mfrow = c(page$rows, page$columns), mgp = c(1.8, 0.6, 0))
  margins <- c(3, max(3, 1.5 + widest), 1.5, 0.7) * min(1, 4 / page$columns)
  graphics::par(mar = margins, oma = c(1.5 * ceiling(length(page$legend) / 5), 0, 2, 0))
  lapply(page$panels, draw_panel)
  graphics::title(page$title, outer = TRUE)
  if (length(page$legend)) {
    graphics::legend(
      graphics::grconvertX(0.5, "ndc"),
      graphics::grconvertY(0, "ndc"),
      keys("label"),
      col = keys("colour"),
      lty = 1 + keys("dashed"),
      ncol = min(5, length(page$legend)),
      bty = "n",
      xjust = 0.5,
      yjust = 0,
      xpd = NA
    )
  }
}

draw_pages <- function(pages) {
  asks <- grDevices::devAskNewPage(length(pages) > 1 && grDevices::dev.interactive(TRUE))
  on.exit(grDevices::devAskNewPage(asks))
  lapply(pages, draw_page)
}
