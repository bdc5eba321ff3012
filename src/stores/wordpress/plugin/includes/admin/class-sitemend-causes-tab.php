<?php
/**
 * The tab "To decide".
 *
 * @package sitemend
 */

/**
 * Lists the problems by cause, or shows one with all its pages.
 */
final class Sitemend_Causes_Tab {
	/** The daemon's statuses for each list. With none, it gives what needs a person. */
	private const STATUSES = array(
		''        => '',
		'waiting' => 'todo,healing,waiting',
		'ignored' => 'ignored',
	);

	/**
	 * The site.
	 *
	 * @var Sitemend_Watched_Site
	 */
	private Sitemend_Watched_Site $site;

	/**
	 * Which list is shown, as a key of `STATUSES`.
	 *
	 * @var string
	 */
	private string $show;

	/**
	 * Makes the tab.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 */
	public function __construct( Sitemend_Watched_Site $site ) {
		$show       = Sitemend_Admin_View::argument( 'show' );
		$this->site = $site;
		$this->show = isset( self::STATUSES[ $show ] ) ? $show : '';
	}

	/**
	 * Draws the tab.
	 *
	 * @return string|WP_Error
	 */
	public function html() {
		$filter = array( 'status' => self::STATUSES[ $this->show ] );
		if ( Sitemend_Admin_View::chosen_cause() ) {
			return $this->one_cause( $filter + Sitemend_Admin_View::chosen_cause() );
		}
		$search  = Sitemend_Admin_View::argument( 's' );
		$listing = $this->site->read_page( '/decisions', $filter + array( 'q' => $search ) );
		if ( is_wp_error( $listing ) ) {
			return $listing;
		}
		$headings = array( __( 'Thing to fix', 'sitemend' ), __( 'Where', 'sitemend' ), __( 'What to do', 'sitemend' ) );
		$row      = fn( array $cause ) => array( $this->problem( $cause, true ), $this->first_pages( $cause ), $this->choices( $cause ) );
		if ( '' !== $search || '' !== $this->show ) {
			$if_empty = __( 'Nothing like that was found.', 'sitemend' );
		} else {
			$if_empty = $this->site->state['last_sweep'] ? __( 'Nothing needs a decision.', 'sitemend' ) : __( 'The first check of the site has not ended yet.', 'sitemend' );
		}
		return $this->filters( $search )
			. Sitemend_Admin_Html::table( 'causes', $headings, array_map( $row, $listing['decisions'] ), $if_empty )
			. Sitemend_Admin_Html::paging( $listing );
	}

	/**
	 * Draws the links to the three lists, and the search box.
	 *
	 * @param string $search What is searched for.
	 */
	private function filters( string $search ): string {
		$labels = array(
			''        => __( 'Needs a decision', 'sitemend' ),
			'waiting' => __( 'In progress', 'sitemend' ),
			'ignored' => __( 'Ignored', 'sitemend' ),
		);
		$links  = array();
		foreach ( $labels as $show => $label ) {
			$links[] = Sitemend_Admin_Html::link( Sitemend_Admin_View::url( array( 'show' => $show ) ), $label, $show === $this->show ? 'current' : '' );
		}
		$view = array(
			'page' => Sitemend_Admin_View::SLUG,
			'show' => $this->show,
		);
		return sprintf(
			'<div class="sitemend-filters"><ul class="subsubsub"><li>%1$s</li></ul><form action="%2$s">%3$s<input type="search" name="s" value="%4$s" aria-label="%5$s"> <button class="button">%5$s</button></form></div>',
			implode( ' |</li> <li>', $links ),
			esc_url( admin_url( 'tools.php' ) ),
			Sitemend_Admin_Html::hidden_fields( $view ),
			Sitemend_Admin_Html::attribute( $search ),
			esc_attr__( 'Search', 'sitemend' )
		);
	}

	/**
	 * Draws one cause, with the words around its link and all its pages.
	 *
	 * @param array $filter The filter that chooses it.
	 * @return string|WP_Error
	 */
	private function one_cause( array $filter ) {
		$back    = '<p>' . Sitemend_Admin_Html::link( Sitemend_Admin_View::url( array( 'show' => $this->show ) ), __( '← All things to fix', 'sitemend' ) ) . '</p>';
		$listing = $this->site->ask( '/decisions', $filter );
		if ( is_wp_error( $listing ) ) {
			return $listing;
		}
		if ( ! $listing['decisions'] ) {
			return $back . Sitemend_Admin_Html::paragraph( __( 'Nothing is left to decide about this.', 'sitemend' ) );
		}
		$cause = $listing['decisions'][0];
		// The words are read from the site, which takes too long for a whole list. They help, but are not needed.
		$with_text = $cause['offers'] ? $this->site->ask( '/candidates', $filter + array( 'limit' => count( $cause['offers'] ) ) ) : null;
		if ( is_array( $with_text ) ) {
			$cause['offers'] = $with_text['offers'];
		}
		$bugs = $this->site->read_page( '/bugs', $filter );
		if ( is_wp_error( $bugs ) ) {
			return $bugs;
		}
		$row = fn( array $bug ) => array( $this->site->page_links( $bug['page'], $bug['edit'] ), $this->reason( $bug, $cause ), $this->page_choices( $bug, $cause ) );
		return $back
			. Sitemend_Admin_Html::table( 'cause', array( __( 'Thing to fix', 'sitemend' ), __( 'What to do', 'sitemend' ) ), array( array( $this->problem( $cause, false ), $this->choices( $cause ) ) ), '' )
			. Sitemend_Admin_Html::table( 'pages', array( __( 'Page', 'sitemend' ), __( 'Why it is not repaired', 'sitemend' ), __( 'On this page only', 'sitemend' ) ), array_map( $row, $bugs['bugs'] ), '' )
			. Sitemend_Admin_Html::paging( $bugs );
	}

	/**
	 * Draws what is wrong.
	 *
	 * @param array $cause     One of the daemon's `decisions`.
	 * @param bool  $is_linked Whether its title leads to its own view.
	 */
	private function problem( array $cause, bool $is_linked ): string {
		$title = $this->site->short_address( $cause['target'] ?? $cause['message'] );
		$html  = $is_linked ? Sitemend_Admin_Html::link( $this->url_of( $cause ), $title ) : Sitemend_Admin_Html::text( $title );
		$html  = "<p class=\"sitemend-title\"><strong>$html</strong></p>";
		if ( null !== $cause['target'] ) {
			$html .= Sitemend_Admin_Html::paragraph( $cause['message'] );
		} elseif ( ! empty( $cause['pages'][0]['excerpt'] ) ) {
			$html .= '<blockquote>' . Sitemend_Admin_Html::text( $cause['pages'][0]['excerpt'] ) . '</blockquote>';
		}
		return $html . Sitemend_Admin_Html::paragraph( $cause['rule'], 'description' );
	}

	/**
	 * Draws the first pages that have a cause.
	 *
	 * @param array $cause One of the daemon's `decisions`.
	 */
	private function first_pages( array $cause ): string {
		$html = implode( '', array_map( fn( array $bug ) => $this->site->page_links( $bug['page'], $bug['edit'] ), $cause['pages'] ) );
		$rest = $cause['bugs'] - count( $cause['pages'] );
		if ( $rest > 0 ) {
			/* translators: %s: a number. */
			$html .= '<p>' . Sitemend_Admin_Html::link( $this->url_of( $cause ), sprintf( _n( 'and %s more page', 'and %s more pages', $rest, 'sitemend' ), number_format_i18n( $rest ) ) ) . '</p>';
		}
		return $html;
	}

	/**
	 * Draws why a bug is not repaired. That may name what only the daemon's user can read, such as a draft.
	 *
	 * @param array $bug   The bug.
	 * @param array $cause The cause in question. The bug's reason may have a line for each of its causes.
	 */
	private function reason( array $bug, array $cause ): string {
		if ( ! $this->site->is_user_trusted || 'ignored' === $this->show ) {
			return '';
		}
		if ( 'review' === $bug['status'] ) {
			return Sitemend_Admin_Html::paragraph( __( 'A change to this page waits for approval.', 'sitemend' ), 'description' );
		}
		$reason = (string) $bug['reason'];
		$name   = preg_quote( (string) strstr( $cause['cause'], ': ', true ), '~' );
		if ( null !== $cause['target'] && preg_match( "~^(?:\S+, )*$name(?:#\S*)?(?:, \S+)*(?:, and \d+ more)?: (.*(?:\n[A-Z`].*)*)~m", $reason, $found ) ) {
			$reason = $found[1];
		}
		return Sitemend_Admin_Html::paragraph( Sitemend_Admin_Html::without_commands( $reason ), 'description' );
	}

	/**
	 * Draws the candidates for a cause, and all else that can be done about it.
	 *
	 * @param array $cause One of the daemon's `decisions`.
	 */
	private function choices( array $cause ): string {
		$filter = wp_array_slice_assoc( $cause, array( 'rule', 'cause' ) );
		if ( 'ignored' === $this->show ) {
			return $this->site->may_decide() ? Sitemend_Admin_Html::form( 'retry', $filter + array( 'status' => 'ignored' ), __( 'Stop ignoring', 'sitemend' ) ) : '';
		}
		$html = implode( '', array_map( fn( array $offer ) => $this->offer( $offer, $offer['bugs'] < $cause['bugs'] ), $cause['offers'] ) );
		if ( ! $cause['offers'] && $cause['pages'] ) {
			$html = $this->reason( $cause['pages'][0], $cause );
		}
		if ( ! $this->site->may_decide() ) {
			return $html;
		}
		$others = '';
		if ( null !== $cause['target'] && $this->site->may_write() && in_array( $cause['rule'], $this->site->state['fixable_rules'], true ) ) {
			$others .= self::link_choices( $cause['target'] );
		}
		if ( ! $cause['offers'] && $this->site->may_write() ) {
			// Only a bug that is named is released from a person's undo.
			$which   = 1 === $cause['bugs'] && $cause['pages'] ? self::on_one_page( $cause['pages'][0], $cause ) : $filter + array( 'status' => 'blocked,waiting,todo' );
			$others .= Sitemend_Admin_Html::form( 'retry', $which, __( 'Try again', 'sitemend' ), 'button-link' );
		}
		$others .= Sitemend_Admin_Html::form( 'ignore', $filter, __( 'Ignore', 'sitemend' ), 'button-link' );
		return "$html<div class=\"sitemend-choices\">$others</div>";
	}

	/**
	 * Draws the forms that repoint and remove a link.
	 *
	 * @param string $target The link's address.
	 */
	private static function link_choices( string $target ): string {
		$link    = array( 'target' => $target );
		$field   = sprintf( '<label>%s <input type="text" name="to" class="code" placeholder="/new-page/" spellcheck="false" required></label> ', esc_html__( 'The right address, for every page that has this link', 'sitemend' ) );
		$warning = Sitemend_Admin_Html::paragraph( __( 'The link is removed from every page that has it, and its text stays. A menu item, button or image may go as a whole.', 'sitemend' ) );
		return Sitemend_Admin_Html::disclosure( __( 'Give another address', 'sitemend' ), Sitemend_Admin_Html::form( 'repoint', $link, __( 'Change the link', 'sitemend' ), 'button', $field ) )
			. Sitemend_Admin_Html::disclosure( __( 'Remove the link', 'sitemend' ), Sitemend_Admin_Html::form( 'remove', $link, __( 'Remove it', 'sitemend' ), 'button', $warning ) );
	}

	/**
	 * Draws what can be done about a cause on one page.
	 *
	 * @param array $bug   That page's bug.
	 * @param array $cause The cause.
	 */
	private function page_choices( array $bug, array $cause ): string {
		if ( ! $this->site->may_decide() ) {
			return '';
		}
		$form = static fn( string $task, string $label ) => Sitemend_Admin_Html::form( $task, self::on_one_page( $bug, $cause ), $label, 'button-link' );
		if ( 'ignored' === $this->show ) {
			return $form( 'retry', __( 'Stop ignoring', 'sitemend' ) );
		}
		$retry = $this->site->may_write() && 'review' !== $bug['status'] ? $form( 'retry', __( 'Try again', 'sitemend' ) ) : '';
		return '<div class="sitemend-choices">' . $retry . $form( 'ignore', __( 'Ignore', 'sitemend' ) ) . '</div>';
	}

	/**
	 * Draws the candidates that some of a cause's links share.
	 *
	 * @param array $offer      One of the daemon's `offers`.
	 * @param bool  $is_partial Whether the cause has other links too.
	 */
	private function offer( array $offer, bool $is_partial ): string {
		$html = '';
		if ( $is_partial ) {
			$page = $this->site->short_address( $offer['page'] );
			$rest = $offer['bugs'] - 1;
			/* translators: 1: a page, 2: a number. */
			$text  = $rest ? _n( 'On %1$s and %2$s more page:', 'On %1$s and %2$s more pages:', $rest, 'sitemend' ) : __( 'On %1$s:', 'sitemend' );
			$html .= Sitemend_Admin_Html::paragraph( sprintf( $text, $page, number_format_i18n( $rest ) ) );
		}
		if ( $offer['sentence'] ) {
			$said  = array_map( array( 'Sitemend_Admin_Html', 'text' ), $offer['sentence'] );
			$html .= "<blockquote>{$said['before']}<mark>{$said['link']}</mark>{$said['after']}</blockquote>";
		}
		foreach ( $offer['candidates'] as $index => $candidate ) {
			$html .= $this->candidate( $offer, $candidate, 0 === $index );
		}
		if ( $offer['removal'] ) {
			/* translators: %s: the reason. */
			$html .= Sitemend_Admin_Html::paragraph( sprintf( __( 'Removal is suggested: %s', 'sitemend' ), $offer['removal'] ) );
		}
		return $html;
	}

	/**
	 * Draws one candidate.
	 *
	 * @param array $offer     The offer that has it.
	 * @param array $candidate The candidate.
	 * @param bool  $is_best   Whether it is the first.
	 */
	private function candidate( array $offer, array $candidate, bool $is_best ): string {
		$html = '' === $candidate['title'] ? '' : '<p><strong>' . Sitemend_Admin_Html::text( $candidate['title'] ) . '</strong></p>';
		/* translators: %s: the evidence. */
		$why   = $candidate['proven'] ? sprintf( __( 'Proven: %s', 'sitemend' ), $candidate['evidence'] ) : $candidate['evidence'];
		$html .= '<p>' . Sitemend_Admin_Html::link( $candidate['url'], $this->site->short_address( $candidate['url'] ) ) . '</p>'
			. Sitemend_Admin_Html::paragraph( (string) $candidate['first_words'] )
			. Sitemend_Admin_Html::paragraph( Sitemend_Admin_Html::sentence( $why ), 'description' );
		$form  = '';
		if ( $this->site->may_write() ) {
			$values = wp_array_slice_assoc( $offer, array( 'rule', 'cause', 'target' ) ) + array(
				'url' => $candidate['url'],
				'ids' => implode( ',', $offer['ids'] ),
			);
			$form   = Sitemend_Admin_Html::form( 'accept', $values, __( 'Accept', 'sitemend' ), $is_best ? 'button button-primary' : 'button' );
		}
		return "<div class=\"sitemend-candidate\"><div>$html</div>$form</div>";
	}

	/**
	 * Returns the fields of a form that acts on a cause on one page.
	 *
	 * @param array $bug   That page's bug.
	 * @param array $cause The cause.
	 */
	private static function on_one_page( array $bug, array $cause ): array {
		return array(
			'bug'    => $bug['id'],
			'causes' => array( $cause['cause'] ),
		);
	}

	/**
	 * Returns the address of a cause's own view.
	 *
	 * @param array $cause The cause.
	 */
	private function url_of( array $cause ): string {
		return Sitemend_Admin_View::url( array( 'show' => $this->show ) + wp_array_slice_assoc( $cause, array( 'rule', 'cause' ) ) );
	}
}
