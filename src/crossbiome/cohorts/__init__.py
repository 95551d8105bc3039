"""What every analysis by cohort shares.

"Estimate in each cohort, then pool" is one module a step: `depth` makes the values comparable,
`splitting` estimates in each cohort, `pooling` joins the estimates, and `rows` tabulates them.
"""
