#!/usr/bin/env bash
# Installs what is missing: tools/setup.sh run|develop
# R and its packages come from apt where R is the system's, and otherwise from R's repositories.
set -euo pipefail

packages=(cli rlang ggplot2 parallelly posterior)
programs=()
if [ "$1" = develop ]; then
  suggested=$(awk '/^[^ ]/ { field = $1; next } field == "Suggests:" { print $1 }' DESCRIPTION)
  packages+=(codetools jsonlite lintr pkgload remotes roxygen2 ${suggested//,/})
  programs=(checkbashisms:devscripts pandoc:pandoc qpdf:qpdf xz:xz-utils)
fi

has() { command -v "$1" >/dev/null; }

apt_install() {
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

missing_packages() {
  Rscript -e 'x <- commandArgs(TRUE); cat(setdiff(x, .packages(all.available = TRUE)))' "$@"
}

if ! has Rscript; then
  has apt-get || { echo "Install R 4.2 or later from https://www.r-project.org." >&2; exit 1; }
  apt_install r-base-dev
fi
Rscript tools/msrv.R

debian=()
for program in ${programs[@]+"${programs[@]}"}; do
  has "${program%:*}" || debian+=("${program#*:}")
done
if [ "$(R RHOME)" = /usr/lib/R ]; then
  for package in $(missing_packages "${packages[@]}" | tr '[:upper:]' '[:lower:]'); do
    debian+=("r-cran-$package")
  done
fi
if [ ${#debian[@]} -gt 0 ] && has apt-get; then
  apt_install "${debian[@]}"
fi

# R installs to the personal library when the system's is read-only, but only if it exists.
Rscript -e 'if (file.access(.libPaths()[1], 2) != 0) dir.create(Sys.getenv("R_LIBS_USER"), FALSE, TRUE)'

missing=$(missing_packages "${packages[@]}")
if [ -n "$missing" ]; then
  Rscript -e 'repos <- sub("@CRAN@", "https://cloud.r-project.org", getOption("repos"))' \
    -e 'install.packages(commandArgs(TRUE), repos = repos)' $missing
  missing=$(missing_packages $missing)
  [ -z "$missing" ] || { echo "Could not install these R packages: $missing" >&2; exit 1; }
fi
