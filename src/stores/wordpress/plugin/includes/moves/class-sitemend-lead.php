<?php
/**
 * One piece of evidence for where a dead address went.
 *
 * @package sitemend
 */

/**
 * An address with the evidence for it, as the `/leads` route sends it.
 */
final class Sitemend_Lead {
	/** The link may be repointed unasked. */
	const PROOF = 'proof';

	/** A person must accept these two. */
	const LIKELY   = 'likely';
	const POSSIBLE = 'possible';

	/** Of more things that are alike, none is offered. */
	const MAX_ALIKE = 3;

	/**
	 * The whole address.
	 *
	 * @var string
	 */
	public string $url;

	/**
	 * The page's title. That of a file is empty.
	 *
	 * @var string
	 */
	public string $title;

	/**
	 * How much the evidence counts.
	 *
	 * @var string
	 */
	public string $weight;

	/**
	 * The evidence, as a clause.
	 *
	 * @var string
	 */
	public string $evidence;

	/**
	 * Makes a lead.
	 *
	 * @param Sitemend_Content|string $target   A public post or term, or an address.
	 * @param string                  $weight   How much the evidence counts.
	 * @param string                  $evidence The evidence.
	 */
	public function __construct( $target, string $weight, string $evidence ) {
		$this->url      = is_string( $target ) ? $target : $target->link();
		$this->title    = is_string( $target ) ? '' : $target->title();
		$this->weight   = $weight;
		$this->evidence = $evidence;
	}

	/**
	 * Offers things that only resemble what is missing. One that has no rival is likely.
	 *
	 * @param array<Sitemend_Content|string> $targets The things.
	 * @param string                         $only    The evidence if there is one.
	 * @param string                         $one_of  The evidence if there are several.
	 * @return self[]
	 */
	public static function offer( array $targets, string $only, string $one_of ): array {
		if ( 1 === count( $targets ) ) {
			return array( new self( current( $targets ), self::LIKELY, $only ) );
		}
		$lead = static fn( $target ): self => new self( $target, self::POSSIBLE, $one_of );
		return count( $targets ) > self::MAX_ALIKE ? array() : array_map( $lead, array_values( $targets ) );
	}

	/**
	 * Makes the proofs among some leads into candidates.
	 *
	 * @param self[] $leads The leads.
	 * @param string $doubt Why, as a clause.
	 * @return self[]
	 */
	public static function doubt( array $leads, string $doubt ): array {
		foreach ( $leads as $lead ) {
			if ( self::PROOF === $lead->weight ) {
				$lead->weight    = self::LIKELY;
				$lead->evidence .= ", but $doubt";
			}
		}
		return $leads;
	}
}
