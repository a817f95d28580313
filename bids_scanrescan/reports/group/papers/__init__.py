"""The tables and figures of Morey et al. (2010) and Mulder et al. (2014), for papers.html."""
